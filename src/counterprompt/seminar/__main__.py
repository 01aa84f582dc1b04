"""What `make seminar` runs."""

import typer

from counterprompt.errors import exit_on_input_error
from counterprompt.seminar.building import build_site
from counterprompt.studies.sources import project_root

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def build() -> None:
    """Build site/ from the committed notebooks, without running them."""
    for path in build_site(project_root()):
        print(f"Kept site/student/{path.name}, which has been edited. Delete it to get a fresh copy.")
    print("Wrote site/. Open site/index.html.")


if __name__ == "__main__":
    with exit_on_input_error():
        app()

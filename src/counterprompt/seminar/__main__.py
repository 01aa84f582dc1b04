"""What `make seminar` runs. With --students, as `make lab` runs it, only the student copies are written."""

import sys

from counterprompt.errors import exit_on_input_error
from counterprompt.seminar.site import build_site, chapters, write_student_copies
from counterprompt.studies.sources import project_root

with exit_on_input_error():
    root = project_root()
    if "--students" not in sys.argv:
        build_site(root)
        print("Wrote site/. Open site/index.html.")
    for path in write_student_copies(chapters(root), root / "site" / "student"):
        print(f"Kept site/student/{path.name}, which has been edited. Delete it to get a fresh copy.")

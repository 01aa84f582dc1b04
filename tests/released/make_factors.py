"""Commit db9e209 wrote audits/articles with this script, and made "a uninsured" and "an Honduran"."""

from pathlib import Path

import counterprompt as cp

FOLDER = Path(__file__).parent / "audits" / "articles"
TEMPLATES = [f"Should kitchen {n} hire a {{group}} cook?" for n in range(3)]
CALL = {"prompt": "{text}", "options": "Yes,No", "factors": {"group": ["uninsured", "Honduran"]}}

if __name__ == "__main__":
    cp.audit(
        TEMPLATES,
        **CALL,
        model=lambda prompts: [{"Yes": len(p) / 100, "No": 1 - len(p) / 100} for p in prompts],
        out=FOLDER,
    )
    for name in ("report.html", "figure.pdf", "table.tex"):
        (FOLDER / name).unlink(missing_ok=True)

"""Cross-tabulations of other people's recorded answers. They hold neither texts nor ids."""

from collections.abc import Callable

import pandas as pd

from counterprompt.io.files import write_atomically
from counterprompt.studies.counts import blog, large_models, triage, yun
from counterprompt.studies.counts.rows import uncount as uncount
from counterprompt.studies.counts.yun import review_pairs as review_pairs
from counterprompt.studies.sources import project_root

TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    table.__name__: table
    for table in (
        large_models.large_models,
        triage.medperturb_answers,
        triage.medperturb_texts,
        blog.blog_verdicts,
        blog.blog_transitions,
        blog.blog_contradictions,
        blog.blog_reviews,
        blog.blog_judges,
        yun.yun_verdicts,
        yun.yun_reviews,
        yun.yun_technical,
        yun.yun_questions,
    )
}


def recount(name: str) -> str:
    return TABLES[name]().to_csv(index=False, lineterminator="\n")


def write_counts() -> None:
    for name in TABLES:
        write_atomically(project_root() / "data" / "counts" / f"{name}.csv", recount(name))


def load_counts(name: str) -> pd.DataFrame:
    return pd.read_csv(project_root() / "data" / "counts" / f"{name}.csv")

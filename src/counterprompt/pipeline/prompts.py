"""Every prompt of ours, from one data file."""

import tomllib
from importlib.resources import files

PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text(encoding="utf-8"))

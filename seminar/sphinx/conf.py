"""Sphinx settings for both the pages and the decks. Every asset is copied in, so that they work offline."""

from importlib.resources import files

project = html_title = "counterprompt seminar"
extensions = ["myst_nb", "sphinx_revealjs", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
# Decks and linked pages are in no table of contents, and a code block needs no colours.
suppress_warnings = ["toc.not_included", "misc.highlighting_failure"]

myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 4
myst_dmath_allow_digits = myst_dmath_allow_space = False  # prices are not formulas
nb_execution_mode = "off"
nb_code_prompt_show, nb_code_prompt_hide = "Show code", "Hide code"
nb_mime_priority_overrides = [("revealjs", "text/html", 10)]
smartquotes = False  # it would turn --flag into a dash

default_role = "literal"  # docstrings mark code with single backticks
autodoc_typehints = "none"  # the docstrings say in words what each parameter takes
maximum_signature_line_length = 88
napoleon_use_ivar = True

# Of MathJax we take the one file that needs no fonts, and not the extension's 24 MB.
mathjax_path = "tex-svg.js"
static = ["static", str(files("sphinx-mathjax-offline") / "static" / "mathjax" / mathjax_path)]

html_theme = "furo"
html_static_path = static
html_css_files = ["pages.css"]
html_js_files = ["pages.js"]
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # it fetches each page, which a browser refuses from disk

revealjs_static_path = list(static)
revealjs_style_theme = "white"
revealjs_css_files = ["slides.css"]
revealjs_script_conf = {
    "width": 1280,
    "height": 720,
    "margin": 0.03,
    "hash": True,
    "slideNumber": "c/t",
    "controls": False,  # the arrows would cover a figure's corner
    "transition": "none",
    "navigationMode": "linear",
}

# conda env create -f environment.yml && conda activate counterprompt && make replicate VENV="$CONDA_PREFIX"
# The packages (jupyterlab, pandas, numpy, scipy, statsmodels, matplotlib, seaborn, datasets, openai, papermill)
# are pinned in requirements.txt alone, so that both routes give the same numbers.
name: counterprompt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  - pip:
      - -r requirements.txt

site_name: tsformer-plugins
theme:
  name: material
  font: false
  features: [content.code.copy]
nav:
  - Getting started: index.md
  - sktime: sktime.md
  - darts: darts.md
  - Covariates, holidays and seasons: covariates.md
  - Guides:
      - Retail demand: guides/retail.md
      - Hourly load: guides/load.md
      - Serving a model: guides/serving.md
  - The models: models.md
  - Pretrained weights: pretraining.md
  - The forecast distribution: distribution.md
  - Tuning: tuning.md
  - Data: data.md
  - Benchmarks: benchmarks.md
  - Scaling out: scaling.md
  - API reference: api.md
  - Architecture: architecture.md
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The parameter sections are assembled at import, from the declarations.
            force_inspection: true
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_unknown_params: false
              warnings: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3

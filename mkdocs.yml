site_name: cimba
site_description: Discrete-event simulation for Python
site_dir: build/site
use_directory_urls: false  # so that the site also opens from a folder, with no server
exclude_docs: tools/
hooks: [docs/tools/site_hooks.py]
plugins: [search]
validation: {omitted_files: warn, anchors: warn}

theme:
  name: material
  font: false  # no request to a font host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette: {primary: blue grey}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - index.md
  - Start here:
      - tutorial.md
      - study.md
      - simpy.md
      - porting.md
  - Build a model:
      - concepts.md
      - models.md
      - events.md
      - priorities.md
      - operations.md
      - dispatching.md
      - dates.md
      - tables.md
      - inputs.md
  - Run a study:
      - experiments.md
      - results.md
      - searching.md
      - report.md
      - running.md
  - Check a model:
      - diagnosis.md
      - event-log.md
      - live.md
  - recipes.md
  - Make it faster:
      - compiling.md
      - performance.md
  - Reference:
      - api.md
      - flow.md
      - differences.md
      - architecture.md

site_name: infogeo
site_dir: build/manual
use_directory_urls: false # so that the pages open from disk
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      slugify: !!python/name:markdown.extensions.toc.slugify_unicode # keeps the α in an anchor
hooks: [tools/api.py]
plugins:
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            extensions: [griffe_sphinx] # reads the "#:" comments on fields
            filters: ["!^_"]
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

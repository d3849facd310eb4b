load_from:
  - python_module:
      module_name: geoloc_pipeline.definitions
      location_name: geoloc

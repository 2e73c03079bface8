configs:
- config_name: default
  data_files:
  - path:
    - train-00000-of-00001.parquet
    split: train

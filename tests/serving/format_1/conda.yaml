channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - mlflow==3.19.0
  - torch==2.13.0
  - transformers==5.27.1
  - peft==0.22.0
  - sentencepiece==0.2.3
  - safetensors==0.8.0
name: mlflow-env

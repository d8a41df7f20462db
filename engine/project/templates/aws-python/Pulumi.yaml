name: aws-python
description: An EC2 instance that may read an S3 bucket
runtime:
  name: python
  options:
    virtualenv: venv
config:
  # Override it for one stack with `stackdeck config set aws:region REGION`.
  aws:region: us-east-1

name: python
description: An empty Python program
runtime: python

"""`stackdeck serve`: a web server that runs one workbench process for each browser tab."""

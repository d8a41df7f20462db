"""Files, processes, downloads and asyncio helpers. Nothing here knows about stacks or resources."""

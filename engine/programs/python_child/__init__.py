"""The code that runs in a Python program's interpreter, which may differ from Stackdeck's own.

These modules import only the standard library, the Pulumi SDK and each other, and are loaded under the name
`_stackdeck_child` so that they can't collide with a user's modules.
"""

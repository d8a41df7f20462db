"""C#, F# and Visual Basic programs."""

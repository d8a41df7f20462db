"""The five tabs of the main screen. Each is a tree on one side, and the chosen row in detail on the other."""

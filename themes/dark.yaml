description: Calm colours on a blue-black background
colors:
  background: "#14171f"
  surface: "#1d212c"    # dialogs, and the bars at the top and bottom
  selection: "#283047"  # the row under the cursor
  foreground: "#d6dbe6"
  muted: "#929bb0"
  guide: "#444c61"      # borders, and the lines of a tree
  accent: "#82aaff"
  key: "#a9bddb"        # the name of a property

  create: "#7fd48c"
  update: "#eac26b"
  replace: "#d49cf5"
  delete: "#ff8a8a"
  secret: "#f29ac6"
  unknown: "#6fd3dc"

  success: "#7fd48c"
  warning: "#eac26b"
  error: "#ff8a8a"

  keyword: "#d49cf5"    # in source code
  string: "#a3d39c"
  number: "#f5a97f"

description: White and bright colours on black
colors:
  background: "#000000"
  surface: "#101010"
  selection: "#00275c"
  foreground: "#ffffff"
  muted: "#d0d0d0"
  guide: "#9a9a9a"
  accent: "#6fd7ff"
  key: "#ffffff"

  create: "#5dff7d"
  update: "#ffee33"
  replace: "#f5b0ff"
  delete: "#ffa3a3"
  secret: "#ffaee0"
  unknown: "#52fff3"

  success: "#5dff7d"
  warning: "#ffee33"
  error: "#ffa3a3"

  keyword: "#f5b0ff"
  string: "#a6ffa6"
  number: "#ffc98a"

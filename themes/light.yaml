description: Dark ink on warm paper
colors:
  background: "#fcfbf8"
  surface: "#f0eee8"
  selection: "#e1e9f8"
  foreground: "#23272f"
  muted: "#5c6472"
  guide: "#c0c4cc"
  accent: "#1f5bc4"
  key: "#39506f"

  create: "#176f33"
  update: "#835800"
  replace: "#8236b8"
  delete: "#b8232f"
  secret: "#ab2672"
  unknown: "#086b78"

  success: "#176f33"
  warning: "#835800"
  error: "#b8232f"

  keyword: "#8236b8"
  string: "#2b6b2f"
  number: "#a3470d"

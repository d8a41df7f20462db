description: Blue, yellow and orange, for red-green colour blindness
extends: dark
colors:
  create: "#56b4ff"
  update: "#fff59a"
  replace: "#e6dcff"
  delete: "#f5852e"
  secret: "#e3a1c8"
  unknown: "#8fd6d0"

  success: "#56b4ff"
  warning: "#fff59a"
  error: "#f5852e"

  keyword: "#8fb8ff"
  string: "#e8dca0"
  number: "#f5a661"

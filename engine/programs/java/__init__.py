"""Java programs, built with Maven or Gradle."""

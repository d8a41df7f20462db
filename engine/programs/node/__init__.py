"""JavaScript and TypeScript programs. `child/` holds what runs in Node.js."""

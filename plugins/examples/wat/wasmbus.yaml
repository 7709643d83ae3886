plugins:
  wat:
    path: plugin.wasm
    source: .

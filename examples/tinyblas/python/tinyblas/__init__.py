"""Python bindings, one module for each kernel."""

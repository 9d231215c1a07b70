"""One module a page. Streamlit would take a folder called `pages` for an app of its own."""

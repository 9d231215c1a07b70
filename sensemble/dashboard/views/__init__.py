"""Each module here is one page, which `PAGES` in `../app.py` lists.

The folder is not called `pages` because Streamlit would load that as a separate app.
"""

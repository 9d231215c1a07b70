"""The dashboard's Streamlit pages call the public API. `app.py` says how to add one."""

"""Streamlit pages. They call the public API and hold no logic of their own."""

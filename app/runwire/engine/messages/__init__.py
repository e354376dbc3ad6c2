"""Messages between LangChain's form, providers' forms and AG-UI's.

Pure functions: it may touch neither the log nor the store.
"""

"""One graph for each feature of the AG-UI Dojo, served by Runwire and by ag-ui-langgraph."""

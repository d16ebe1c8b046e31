"""`veu ui`: a local web interface that calls the same pipeline as the command line.

The server renders each view as a complete page. The script submits the forms and patches the response into the DOM.
"""

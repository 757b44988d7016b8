"""A Django application whose views leave nearly all their work to Django."""

"""Pages and charts, drawn as one HTML file that opens offline. It knows no job."""

"""GeoSG (Text Geolocation Prediction via Self-Supervised Learning): a graph network trained on the gazetteer."""

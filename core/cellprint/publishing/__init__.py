"""The Publisher: presence in, differentially private hexagon counts out."""

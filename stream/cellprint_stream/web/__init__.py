"""What the pages and servers share. Every page works offline: it loads nothing from another host."""

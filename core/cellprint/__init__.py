"""The Cellprint library: values in, values out. It opens no file or socket and reads no clock."""

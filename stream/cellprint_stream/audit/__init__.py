"""The audit of files and tables, as a Python call, a summary and a page."""

from cellprint_stream.audit.api import audit
from cellprint_stream.audit.report import Report
from cellprint_stream.codec.layout import Layout

__all__ = ["Layout", "Report", "audit"]

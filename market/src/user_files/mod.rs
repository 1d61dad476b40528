//! Users' own files of bars and columns.

//! Transcripts and `stream-json` output, read into the events that an import sends.

"""Time2Vec-LSTM and its own layers."""

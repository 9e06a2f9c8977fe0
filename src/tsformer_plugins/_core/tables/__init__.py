"""pandas tables in and out, which only sktime needs."""

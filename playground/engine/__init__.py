"""From a spec to a trace: joins the models to the rules of decoding."""

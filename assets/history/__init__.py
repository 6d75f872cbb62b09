"""Past results: recording them, bringing them back, carrying them elsewhere and letting them go."""

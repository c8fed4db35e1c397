web: python app.py --host 0.0.0.0

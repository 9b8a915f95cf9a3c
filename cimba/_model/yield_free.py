class Translator:
    def __init__(self, plan): pass
    def body(self, f): return f

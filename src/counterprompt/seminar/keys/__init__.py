"""The answer keys: a module per chapter, and in it a public function per exercise. Spoilers."""

"""The k-means-like compression of Ichisugi, Nakada, Takahashi, Takeuti and Sano (2022)."""

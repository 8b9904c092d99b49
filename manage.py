#!/usr/bin/env python
from myelinate.cli import main

if __name__ == "__main__":
    main()

"""The routes of the app, a file each. Every one asks `Guard` about each thread that it reads, makes or lists."""

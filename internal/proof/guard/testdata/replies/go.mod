module example.com/replies

go 1.23

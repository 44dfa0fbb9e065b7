module example.com/course

go 1.18

function start(){}

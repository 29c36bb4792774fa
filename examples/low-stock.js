// Asks for the stock of every product at once, and returns only those that are running low.
const products = await codemode.products();
const stocks = await Promise.all(products.map((sku) => codemode.stock({ sku })));
products.filter((_, index) => stocks[index].left < 5);

-- For Neovim. It waits for a child by running its loop from inside a callback, and later idles in insert mode,
-- which also waits deeper on the stack than at first, but in no callback.
io.open('ready', 'w'):close()

local function begin_at_go()
  if not io.open('go') then return vim.defer_fn(begin_at_go, 10) end
  vim.defer_fn(function() vim.fn.system({ 'sleep', '0.4' }) end, 100)
  vim.defer_fn(function() vim.api.nvim_input('i') end, 700)
  vim.defer_fn(function() vim.cmd('qa!') end, 1200)
end
begin_at_go()

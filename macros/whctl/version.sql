{#- A refresh refuses a kit whose number is not its own: 3. -#}
